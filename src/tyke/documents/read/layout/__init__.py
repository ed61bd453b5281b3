"""Turns text that is only placed on a page into headings, paragraphs and tables, in reading order.

A PDF's text layer and the recognition of a scan both give `spans`. `columns` puts them in order,
`grids` and `tables` find the tables, `prose` joins the other lines, and `pages` mends what runs
on from one page to the next. Thresholds are in ems, and y grows downward.
"""
