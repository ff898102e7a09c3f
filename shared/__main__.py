import atexit
import gc


def program() -> None:
    # Searching the imported modules for garbage, as they load and at exit, is a seventh of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    from shared.cli.main import main

    main()


if __name__ == "__main__":
    program()
