"""SpreadsheetML, the XML of Excel workbooks."""
