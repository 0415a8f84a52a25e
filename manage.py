#!/usr/bin/env python
from evalplatform.cli import main

if __name__ == "__main__":
    main()
