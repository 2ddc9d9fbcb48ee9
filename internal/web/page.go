package web

import (
	"strconv"

	"certd/internal/store"
)

// Page reads limit, order and cursor. It asks for one item more than limit, by which Cut knows whether more follow.
func (q *Query) Page() store.Page {
	page := store.FirstPage(int(q.Int("limit", 1, 1000, 50)) + 1)
	page.Ascending = q.OneOf("order", "asc", "desc") == "asc"
	// A cursor is a boundary between positions, which commits in between cannot move.
	if cursor := q.Name("cursor"); cursor != "" {
		boundary, err := strconv.ParseInt(cursor, 10, 64)
		switch {
		case err != nil || boundary < 0:
			q.Fault("cursor", "must be a nextCursor of an earlier reply")
		case page.Ascending:
			page.Start = boundary
		default:
			page.End = boundary
		}
	}
	return page
}

// Cut trims what was read for a page to its limit, and returns the cursor of
// the next page. That is empty at the end, except in ascending order, where
// there is always one so that a reader can follow new entries.
func Cut[T any](page store.Page, rows []T, position func(T) int64) (items []T, next string) {
	items = rows[:min(len(rows), page.Limit-1)]
	switch {
	case page.Ascending && len(items) == 0:
		next = strconv.FormatInt(page.Start, 10)
	case page.Ascending:
		next = strconv.FormatInt(position(items[len(items)-1])+1, 10)
	case len(rows) > len(items):
		next = strconv.FormatInt(position(items[len(items)-1]), 10)
	}
	return items, next
}
