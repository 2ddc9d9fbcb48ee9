package console

import "certd/internal/canon"

// A few is the first items of a list, and how many were left out.
type few[T any] struct {
	Items []T
	More  int
}

func firstOf[T any](items []T, most int) few[T] {
	shown := min(len(items), most)
	return few[T]{items[:shown], len(items) - shown}
}

// firstItems describes the first items of an array.
func firstItems[T any](array canon.Value, most int, describe func(canon.Value) T) (list few[T]) {
	for i, item := range array.Items() {
		if i < most {
			list.Items = append(list.Items, describe(item))
		} else {
			list.More++
		}
	}
	return list
}

// A fact is one row of a list of names and values.
type fact struct {
	Name, Value, URL string
	// Code marks an identifier, which can be copied.
	Code bool
	// Missing marks a value that the record holds only as a stand-in, and that is not shown.
	Missing bool
}

type facts []fact

// add leaves out a fact without a value.
func (fs *facts) add(f fact) {
	if f.Value != "" || f.Missing {
		*fs = append(*fs, f)
	}
}

func (fs *facts) text(name, value string) { fs.add(fact{Name: name, Value: value}) }
func (fs *facts) code(name, value string) { fs.add(fact{Name: name, Value: value, Code: true}) }
