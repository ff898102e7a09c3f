import atexit
import gc

from shared.common.allocators import reuse_freed_memory
lazy from shared.cli.main import main


def program() -> None:
    """Run the command line, tuned for a short process."""
    # Searching the imported modules for garbage, as they load and at exit, is a seventh of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    reuse_freed_memory(one_heap=False)
    main()


if __name__ == "__main__":
    program()
