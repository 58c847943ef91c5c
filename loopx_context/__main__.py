from loopx_context.cli.main import main

main()
