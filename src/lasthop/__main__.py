from lasthop._cli import main

main()
