from stethos.cli.main import main

main()
