package console

import (
	"maps"
	"slices"

	"certd/internal/canon"
)

// A change is one field of an action's object: as it was, as proposed and as reported.
type change struct {
	Field                   string
	Before, After, Observed *excerpt
	Changed, Differs        bool
}

// A fieldStates is a field's value before, as proposed and as observed.
type fieldStates struct {
	path   string
	values [3]canon.Value
}

const mostChanges = 200

func (f fieldStates) changed() bool { return f.values[1].Exists() && !f.values[1].Equal(f.values[0]) }

// changes lines up three states field by field. Changed fields come first, so that no limit hides one behind the rest.
func (a *allowance) changes(before, after, observed canon.Value) few[change] {
	var changed, same []fieldStates
	for _, f := range lineUp(nil, "", [3]canon.Value{before, after, observed}) {
		if f.changed() {
			changed = append(changed, f)
		} else {
			same = append(same, f)
		}
	}
	shown := firstOf(append(changed, same...), mostChanges)
	list := few[change]{More: shown.More}
	for _, f := range shown.Items {
		v := f.values
		a.cut = a.cut || short(f.path) != f.path
		list.Items = append(list.Items, change{f.path, a.excerpt(v[0]), a.excerpt(v[1]), a.excerpt(v[2]),
			f.changed(), observed.Exists() && v[1].Exists() && !v[1].Equal(v[2])})
	}
	return list
}

// lineUp adds a row for each member of the objects, and goes into a member that is an object wherever it is stated.
func lineUp(rows []fieldStates, prefix string, objects [3]canon.Value) []fieldStates {
	members := map[string][3]canon.Value{}
	for i, object := range objects {
		for name, v := range object.Members() {
			values := members[name.String()]
			values[i] = v
			members[name.String()] = values
		}
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		values, path := members[name], prefix+name
		if len(path) < 100 && !slices.ContainsFunc(values[:], func(v canon.Value) bool { return v.Exists() && v.Len() == 0 }) {
			rows = lineUp(rows, path+" › ", values)
		} else {
			rows = append(rows, fieldStates{path, values})
		}
	}
	return rows
}
