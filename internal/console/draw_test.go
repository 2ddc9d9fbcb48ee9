package console

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"
)

func TestGraphOfABranchAndAJoin(t *testing.T) {
	t.Parallel()
	got := drawGraph([][]int{nil, {0}, {0}, {1, 2}}, 0, 4)
	want := []graphRow{
		{X: 8, Lines: "M8 1V2"},
		{X: 24, Lines: "M8 0V2M8 0Q8 1 24 1M24 1V2"},
		{X: 8, Lines: "M8 0Q8 1 8 1M8 1V2M24 0V2"},
		{X: 8, Lines: "M8 0Q8 1 8 1M24 0Q24 1 8 1"},
	}
	if !slices.Equal(got.rows, want) || got.width != 2*laneWidth || got.crowded {
		t.Errorf("got %+v, want the rows %+v", got, want)
	}
}

func TestGraphOfAWideJoinStaysNarrowOnEveryPage(t *testing.T) {
	t.Parallel()
	const steps = 10_000
	parents := make([][]int, steps)
	for i := range steps - 1 {
		parents[steps-1] = append(parents[steps-1], i)
	}
	whole, last := drawGraph(parents, 0, steps), drawGraph(parents, steps-stepsPerPage, steps)
	if !last.crowded || whole.width != (lanes+1)*laneWidth || !slices.Equal(last.rows, whole.rows[steps-stepsPerPage:]) {
		t.Errorf("the graph is %d wide, and its last page is %+v", whole.width, last)
	}
}

func TestIndentAgreesWithTheStandardLibrary(t *testing.T) {
	t.Parallel()
	for _, text := range []string{`1`, `{}`, `[[],{},[{}]]`, `{"a":[1,{"b":null}],"c\\":"\"{[,:]}\\","d":"[","e":["{"]}`} {
		var want bytes.Buffer
		if err := json.Indent(&want, []byte(text), "", "  "); err != nil {
			t.Fatal(err)
		}
		if got := indent([]byte(text), 1000); got != want.String() {
			t.Errorf("got %s, want %s", got, &want)
		}
	}
}
