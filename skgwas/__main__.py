from skgwas.cli import main

main()
