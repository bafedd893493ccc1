"""OpenDocument, the XML of LibreOffice."""
