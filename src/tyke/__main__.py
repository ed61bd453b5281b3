"""The `tyke` script and `python -m tyke`."""

import gc


def main() -> int:
    # Imports make no garbage, and neither does an exit: looking for it is a tenth of a short run.
    gc.set_threshold(200_000)
    from tyke.frontends.cli import main as cli

    code = cli.main()
    gc.freeze()
    return code


if __name__ == "__main__":
    raise SystemExit(main())
