from eigenframe.cli import main

raise SystemExit(main())
