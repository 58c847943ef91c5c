"""Showing and measuring the product, with no login and no network.

A `lab` is the real Codex in a throwaway home, which talks to the scripted model in `loopback`. `demo` plays the
`scenes` there, and `doctor --live` and the tests use it too. `bench` needs no Codex: `costs` counts the bytes that a
plan's `revisions` would take. `synthetic` invents a plan for both.
"""
