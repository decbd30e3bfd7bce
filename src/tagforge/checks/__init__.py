"""Test vectors, bit-for-bit comparison and the verdict against a budget."""
