"""One thin module for each framework. Each is installed by itself when the host imports that framework.

They pass declared tools' calls through Lasthop, and report waits for a person. There is nothing here to import.
"""
