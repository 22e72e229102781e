from glassnet.apps.cli import main

main()
