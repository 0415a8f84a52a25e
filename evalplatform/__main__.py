from evalplatform.cli import main

main()
