from covid.cli import main

main()
