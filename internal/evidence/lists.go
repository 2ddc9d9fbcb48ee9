package evidence

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"certd/internal/canon"
	"certd/internal/cer"
)

// A list follows one of the server's lists in the log's order.
type list struct {
	path  string
	pages *feed[[]summary]
	page  []summary
}

func (r *remote) list(ctx context.Context, path string, size int64) *list {
	return &list{path: path, pages: newFeed(ctx, func(ctx context.Context, send func([]summary) error) error {
		for from := int64(0); from < size; {
			page, err := r.page(ctx, path, from, 1000)
			if err != nil || len(page) == 0 {
				return err
			}
			if err := send(page); err != nil {
				return err
			}
			from = min(page[len(page)-1].index, size) + 1
		}
		return nil
	})}
}

// at returns what the list has at a position, which must be above the last that was asked for.
func (l *list) at(index int64) (canon.Value, error) {
	for {
		for len(l.page) > 0 && l.page[0].index < index {
			l.page = l.page[1:]
		}
		if len(l.page) > 0 {
			if l.page[0].index > index {
				return canon.Value{}, nil
			}
			return l.page[0].Value, nil
		}
		var more bool
		var err error
		if l.page, more, err = l.pages.next(); !more {
			return canon.Value{}, err
		}
	}
}

// A column is what a summary must show. A string that is absent, null or empty is all one.
type column struct {
	name string
	want canon.Value
}

func (e *entry) columns() []column {
	of := func(v canon.Value, names ...string) []column {
		columns := make([]column, len(names))
		for i, name := range names {
			columns[i] = column{name, v.Get(name)}
		}
		return columns
	}
	if e.project {
		return append(of(e.receipt, "projectHash", "attestedAt"), of(e.content, "projectBundleId", "projectTitle", "appName", "tags", "totalSteps")...)
	}
	return append(of(e.receipt, "certificateHash", "attestedAt", "kind", "principal"),
		of(e.content.Get("snapshot"), "executionId", "provider", "model", "appId", "workflowId", "conversationId", "subject")...)
}

func (c column) shows(got canon.Value) bool {
	if got.Equal(c.want) {
		return true
	}
	if c.name == "tags" {
		return slices.Equal(got.Texts(), c.want.Texts())
	}
	return c.name != "totalSteps" && got.Text() == c.want.Text()
}

// checkLists requires that an entry that holds is in its own list as it was signed, and in no other.
func (a *audit) checkLists(ctx context.Context, e *entry) error {
	for _, l := range []*list{a.records, a.projects} {
		item, err := l.at(e.index)
		if err != nil {
			return err
		}
		belongs := e.content.Exists() && e.project == (l == a.projects)
		if belongs && !item.Exists() {
			// The list may have been read from a standby that did not have the entry yet.
			page, err := a.page(ctx, l.path, e.index, 1)
			if err != nil {
				return err
			}
			if len(page) > 0 && page[0].index == e.index {
				item = page[0].Value
			}
		}
		switch {
		case belongs && item.Exists():
			for _, c := range e.columns() {
				if got := item.Get(c.name); !c.shows(got) {
					f := finding(ListMismatch, "entry %d: %s shows another %s than was signed", e.index, l.path, c.name)
					f.Expected, f.Observed = cer.Show(c.want), cer.Show(got)
					a.add(Finding{f, new(e.index)})
					break
				}
			}
		case belongs:
			err = a.confirmHidden(ctx, l, e)
		case item.Exists():
			err = a.confirmListed(ctx, l, e.index)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// confirmHidden faults an entry that its list lacks, unless it has been erased since it was read.
func (a *audit) confirmHidden(ctx context.Context, l *list, e *entry) error {
	_, err := a.get(ctx, l.path+"/"+e.hash.String())
	refused, _ := errors.AsType[*problem](err)
	switch status := statusOf(err); {
	case status == http.StatusGone:
		if by, err := a.readErasure(refused.body.Get("erasure"), e.signer); err == nil && by.lists(e.hash) {
			a.countErased(by.ErasureNote, e.index)
			return nil
		}
	case status == http.StatusNotFound && !e.project:
		return fmt.Errorf("this API key cannot read entry %d; an audit needs the capabilities audit and read:*, as the role auditor has", e.index)
	case err != nil && status != http.StatusNotFound && !damage(err):
		return err
	}
	a.faultAt(e.index, ListMismatch, "entry %d: it is hidden from %s", e.index, l.path)
	return nil
}

// confirmListed faults a position that a list should lack, unless that is so by now: the page may be from before an erasure.
func (a *audit) confirmListed(ctx context.Context, l *list, index int64) error {
	page, err := a.page(ctx, l.path, index, 1)
	if len(page) > 0 && page[0].index == index {
		a.faultAt(index, ListMismatch, "entry %d: %s shows it, though it is erased or of another kind", index, l.path)
	}
	return err
}

// checkBeyond looks for rows past the end of the log, which the lists would show as if they were evidence.
func (a *audit) checkBeyond(ctx context.Context) error {
	for _, l := range []*list{a.records, a.projects} {
		newest, err := a.json(ctx, l.path+"?limit=1")
		if err != nil {
			return err
		}
		for _, item := range newest.Get("items").Items() {
			// The checkpoint is read after the list, so it covers whatever was written meanwhile.
			if index, _ := item.Get("logIndex").Int(); index >= a.Size {
				now, err := a.checkpoint(ctx, a.Head.Origin)
				if err != nil {
					return err
				}
				if index >= now.N {
					a.faultAt(index, ListMismatch, "entry %d: %s shows it, but the log ends at %d entries", index, l.path, now.N)
				}
			}
		}
	}
	return nil
}
