package api

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"certd/internal/notary"
	"certd/internal/web"
)

const jsonType = "application/json"

// decode reads a body of up to limit bytes with parse.
func decode[T any](c *web.Call, limit int, parse func([]byte) (T, error)) (T, error) {
	data, err := c.Text(limit)
	if err != nil {
		var none T
		return none, err
	}
	return parse(data)
}

// retriable is decode for a write whose missing id the Idempotency-Key header stands in for.
func retriable[T any](c *web.Call, limit int, parse func(data []byte, retryID string) (T, error)) (T, error) {
	retryID, err := c.RetryID()
	if err != nil {
		var none T
		return none, err
	}
	return decode(c, limit, func(data []byte) (T, error) { return parse(data, retryID) })
}

func statusOf(created bool) int {
	if created {
		return http.StatusCreated
	}
	return http.StatusOK
}

// wantsMinimal reports whether the caller prefers a reply without artifacts.
func wantsMinimal(c *web.Call) bool {
	for _, header := range c.Request.Header["Prefer"] {
		for preference := range strings.SplitSeq(header, ",") {
			preference, _, _ = strings.Cut(preference, ";")
			if name, value, _ := strings.Cut(preference, "="); strings.EqualFold(strings.TrimSpace(name), "return") {
				return strings.EqualFold(strings.Trim(value, " \t\""), "minimal") // only the first counts
			}
		}
	}
	return false
}

func sendPackage(c *web.Call, p notary.Package, err error) error {
	if err != nil {
		return err
	}
	parts := p.Parts(wantsMinimal(c))
	return c.Send(statusOf(p.Created), jsonType, parts[:]...)
}

// A list is one page of any list.
type list[T any] struct {
	Items      []T     `json:"items"`
	NextCursor *string `json:"nextCursor"`
}

func sendList[Row, Item any](c *web.Call, rows []Row, next string, view func(Row) Item) error {
	page := list[Item]{Items: make([]Item, len(rows))}
	for i, row := range rows {
		page.Items[i] = view(row)
	}
	if next != "" {
		page.NextCursor = &next
	}
	return c.JSON(http.StatusOK, page)
}

// sendPageOf pages through a short list that was read whole, newest first.
func sendPageOf[Row, Item any](c *web.Call, rows []Row, err error, position func(i int) int64, view func(Row) Item) error {
	q := c.Query()
	page := q.Page()
	if err := cmp.Or(q.Close(), err); err != nil {
		return err
	}
	var shown []int
	for i := range rows {
		if at := position(i); page.Start <= at && at < page.End {
			shown = append(shown, i)
		}
	}
	if page.Ascending {
		slices.Reverse(shown)
	}
	shown, next := web.Cut(page, shown, position)
	return sendList(c, shown, next, func(i int) Item { return view(rows[i]) })
}
