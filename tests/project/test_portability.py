import pytest

from tests.support.processes import python


@pytest.mark.starts_processes
def test_lasthop_works_without_what_only_posix_has():
    """The standard library and the SDK are imported first, since they go by the platform's name."""
    done = python(
        """
        import asyncio, builtins, concurrent.futures, multiprocessing, os, select, selectors, signal, sys, uuid
        import openai, sqlalchemy, typer
        for module, names in (
            (os, "fork register_at_fork kill killpg getuid geteuid getpgrp tcgetpgrp setsid readlink fchmod"),
            (signal, "SIGKILL SIGHUP SIGQUIT SIGUSR1 SIGUSR2 SIGSTOP SIGALRM SIGPIPE"),
            (selectors, "PollSelector"),
        ):
            for name in names.split():
                delattr(module, name)
        os.readlink = lambda path: open("/proc/none")
        sys.modules.update(dict.fromkeys(["fcntl", "pwd", "grp", "resource", "termios"]))
        plain_open = builtins.open
        elsewhere = lambda path: path.replace("/proc/", "/none/") if isinstance(path, str) else path
        builtins.open = lambda path, *more, **named: plain_open(elsewhere(path), *more, **named)
        from lasthop._cli import app
        for arguments in (["demo"], ["exec", "--", sys.executable, "-c", "pass"], ["runs"], ["doctor"], ["prune"]):
            try:
                app(arguments)
            except SystemExit as end:
                assert not end.code, arguments
        """
    )
    assert "The billing system now holds: Acme 1250, Birch 480." in done.stdout
