"""CallHttp and WriteToHttp, against web services on loopback."""
