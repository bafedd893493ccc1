"""WordprocessingML, the XML of Word documents."""
