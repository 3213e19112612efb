"""`python -m jaxsigma`."""

from jaxsigma.cli import main

raise SystemExit(main())
