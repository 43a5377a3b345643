from stream_topcat.cli import main

main()
