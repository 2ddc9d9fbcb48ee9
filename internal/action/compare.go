package action

import "certd/internal/canon"

// maxDifferences is how many an outcome names. Both states are in the packet whole.
const maxDifferences = 100

type difference struct {
	pointer            string
	expected, observed canon.Value
}

// compare finds the members of proposed that were not observed. An object may
// have more members than were proposed; anything else must be equal.
func compare(found []difference, at string, proposed, observed canon.Value) []difference {
	if proposed.Kind() != canon.Object || observed.Kind() != canon.Object {
		if !proposed.Equal(observed) {
			found = append(found, difference{at, proposed, observed})
		}
		return found
	}
	seen := make(map[string]canon.Value, observed.Len())
	for name, v := range observed.Members() {
		seen[string(name)] = v
	}
	for name, v := range proposed.Members() {
		if len(found) == maxDifferences {
			break
		}
		if other := seen[string(name)]; !v.Equal(other) {
			found = compare(found, canon.Pointer(at, name.String()), v, other)
		}
	}
	return found
}

func writeDifferences(w *canon.Writer, differences []difference) {
	if len(differences) == 0 {
		return
	}
	w.BeginArray("differences")
	for _, d := range differences {
		w.BeginObject("")
		w.String("pointer", d.pointer)
		w.Raw("expected", d.expected.Bytes())
		w.Raw("observed", d.observed.Bytes())
		w.EndObject()
	}
	w.EndArray()
}
