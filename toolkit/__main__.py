"""`python -m seqedge`"""

from seqedge.cli import main

main()
