from gpfp.cli import run

run()
