"""The entry point, which turns every ending into one line and an exit status."""

import sys
from collections.abc import Sequence

from meanshiftseg.cli.arguments import build_parser
from meanshiftseg.cli.terminal import say
from meanshiftseg.errors import InputError
from meanshiftseg.files.messages import describe_error

_NOT_PROCESSED = 1
_BAD_INPUT = 2
_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    try:
        words = list(sys.argv[1:] if argv is None else argv)
        arguments = build_parser().parse_args([*words[1:], "--help"] if words[:1] == ["help"] else words)

        from meanshiftseg.cli.commands import run_command  # loads numpy and SimpleITK, which --help does not need

        return 0 if run_command(arguments) else _NOT_PROCESSED
    except SystemExit:  # after --help or --version
        return 0
    except Exception as error:
        say(f"meanshiftseg: {describe_error(error)}", sys.stderr)
        return _BAD_INPUT if isinstance(error, InputError) else _NOT_PROCESSED
    except KeyboardInterrupt:
        say("meanshiftseg: Interrupted. A batch keeps its finished cases, and the same command resumes it.", sys.stderr)
        return _INTERRUPTED
