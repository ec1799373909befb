"""The entry point. It hands snapshots, hooks and reads to the daemon if one runs, before anything heavy is imported."""

import gc
import os
import sys

from driftctl.daemon import client, protocol
from driftctl.model.clients import MAX_PAYLOAD
from driftctl.system.arguments import parse_args


def main() -> None:
    """Run the command line. Installed hooks import this function by name, so it must not move."""
    # Analysis makes millions of small objects and no cycles, and the collector would scan them over and over.
    gc.set_threshold(200_000, 20, 100)
    arguments = sys.argv[1:]
    command = parse_args(arguments)[0][:1] if {"-h", "--help"}.isdisjoint(arguments) else []
    if sys.platform == "win32":
        print("driftctl: It does not run on native Windows. Please use WSL, and install it there.", file=sys.stderr)
        sys.exit(0 if command == ["agent-event"] or "--hook" in arguments else 3)
    if command == ["agent-event"]:
        _run_agent_hook(arguments)
    if arguments == ["guard", "statusline"]:  # A client runs it after every message, and click is slow to import.
        from driftctl.agents.status_line import print_status_line

        print_status_line()
        os._exit(0)
    attempt = os.urandom(8).hex() if command == ["snapshot"] else None
    try:
        is_served = attempt or (command and protocol.is_read(arguments))
        if is_served and (status := client.run_in_daemon(arguments, None, attempt or "")) is not None:
            os._exit(status)
        from driftctl.cli.root import run
    except KeyboardInterrupt:
        sys.exit(130)
    except ImportError as error:
        print(f"driftctl: The installation is incomplete: {error}. Install driftctl again.", file=sys.stderr)
        sys.exit(3)
    status = run(arguments, attempt)
    gc.freeze()  # Skip the garbage collection at exit.
    sys.exit(status)


def _run_agent_hook(arguments: list[str]) -> None:
    """Handle an agent hook and exit with 0, because any other status would block the agent."""
    try:
        payload = b"" if sys.stdin.isatty() else sys.stdin.buffer.read(MAX_PAYLOAD + 1)
        while len(payload) > MAX_PAYLOAD and sys.stdin.buffer.read(1 << 20):
            pass
        if not client.is_outside_scope(arguments) and client.run_in_daemon(arguments, payload, "") is None:
            from driftctl.daemon.hook_entry import answer_hook

            answer_hook(arguments, payload, _write_reply)
    except Exception as error:
        from driftctl.storage.hook_errors import log_hook_error

        log_hook_error(arguments, error)
    finally:
        os._exit(0)


def _write_reply(reply: bytes) -> None:
    sys.stdout.buffer.write(reply)
    sys.stdout.flush()


if __name__ == "__main__":
    main()
