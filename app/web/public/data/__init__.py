"""The record for other programs: releases, their files, the feed and the index of the API."""
