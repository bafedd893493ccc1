"""Writing outputs without harming what is there: the record of what seqedge wrote, locks and permissions."""
