from abstat.cli.main import main

main()
