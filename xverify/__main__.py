from xverify.cli.main import main

raise SystemExit(main())
