"""Arguments in, exit status out. Each verb is a module with `HELP`, `add_arguments` and `run`."""

import argparse
import atexit
import contextlib
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from types import FrameType
from typing import NoReturn

from tagforge.errors import TagforgeError

VERBS = (
    "build",
    "predict",
    "verify",
    "report",
    "synth",
    "sweep",
    "train",
    "board",
    "simulate",
    "features",
    "study",
)
_EXIT_STATUS = "exit status: 0 done, 1 a check failed or a budget is exceeded, 2 bad input or a missing tool"


class _Terminated(KeyboardInterrupt):
    """SIGTERM and SIGHUP unwind as Ctrl-C does, which ends child processes and removes scratch files."""


class _ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"tagforge {version('tagforge')}")
        parser.exit()


def _terminate(number: int, frame: FrameType | None) -> None:
    raise _Terminated(number)


def _discard_output() -> None:
    """Python flushes standard output once more on exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def command_parser(verbs: Sequence[str] = VERBS) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tagforge",
        description="From a generic anti-QCD jet tagger to verified Level-1 trigger firmware.",
        epilog=_EXIT_STATUS,
    )
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for verb in verbs:
        module = import_module(f"tagforge.cli.{verb}")
        command = commands.add_parser(verb, help=module.HELP, description=module.HELP, epilog=_EXIT_STATUS)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def command() -> NoReturn:
    """The whole process."""
    if sys.argv[1:2] != ["predict"]:
        sys.exit(main())
    # It multiplies no matrices, for which NumPy would start a spinning thread on each core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if status := main():
        sys.exit(status)
    # All is written and closed, and taking Arrow and NumPy apart would add a tenth to a small job.
    sys.stderr.flush()
    os._exit(0)


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal's encoding may lack τ, and a file's name may be no text at all.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Searching for garbage takes a tenth of the imports' time, and a quarter of a second at the exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    arguments = sys.argv[1:] if arguments is None else arguments
    # One verb need not wait for the modules that declare the others' options.
    args = command_parser([verb for verb in arguments[:1] if verb in VERBS] or VERBS).parse_args(arguments)
    # Under nohup, SIGHUP is ignored and must stay so.
    endings = [each for each in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(each) != signal.SIG_IGN]
    previous_handlers = {ending: signal.signal(ending, _terminate) for ending in endings}
    try:
        status = args.run(args)
        sys.stdout.flush()
        return status
    except TagforgeError as error:
        print(f"tagforge: {error}", file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt as interrupt:
        with contextlib.suppress(OSError):  # the terminal may be gone
            print("tagforge: interrupted", file=sys.stderr)
        return 128 + (interrupt.args[0] if isinstance(interrupt, _Terminated) else signal.SIGINT)
    except BrokenPipeError:
        _discard_output()
        return 128 + signal.SIGPIPE
    except (OSError, MemoryError) as error:
        # Left to Python, the status would be 1, which stands for a failed check.
        is_memory = isinstance(error, MemoryError)
        remedy = "Use fewer rows or a larger machine" if is_memory else "Check the path and the free space"
        print(f"tagforge: {'out of memory' if is_memory else error}. {remedy}.", file=sys.stderr)
        try:
            sys.stdout.flush()
        except OSError:
            _discard_output()
        return TagforgeError.exit_status
    finally:
        for ending, handler in previous_handlers.items():
            signal.signal(ending, handler)
