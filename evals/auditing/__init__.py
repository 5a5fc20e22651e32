"""Checks of the suite itself: could its tasks tell a good agent from a bad one?"""
