from tagforge.cli import command

command()
