"""The file formats that `read_log` opens."""
