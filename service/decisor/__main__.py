"""`python -m decisor` is the `decisor` command."""

from decisor.cli import main

if __name__ == "__main__":
    main()
