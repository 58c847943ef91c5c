"""The capture format of codecs/README.md. Pure: nothing here does I/O."""
