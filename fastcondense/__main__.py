from fastcondense.cli import main

raise SystemExit(main())
