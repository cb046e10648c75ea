from fimlreport.cli.main import main

main()
