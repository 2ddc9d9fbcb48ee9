package console

import (
	"fmt"
	"slices"
	"strings"
)

// The graph runs down the list of steps. A step keeps a lane from its own row
// to that of its last child, so each row can be drawn alone and a page can
// start anywhere. Steps that find no free lane share one more, drawn dashed.
const (
	lanes      = 7
	sharedLane = lanes
	laneWidth  = 16
)

type graph struct {
	rows    []graphRow
	width   int
	crowded bool
}

// A graphRow is a dot at X, and SVG paths for a row that is 2 units high.
type graphRow struct {
	X             int
	Lines, Shared string
}

func laneX(lane int) int { return lane*laneWidth + laneWidth/2 }

// drawGraph draws the steps from first up to end, given the positions of every step's parents.
func drawGraph(parents [][]int, first, end int) graph {
	lastChild := make([]int, len(parents))
	for child, own := range parents {
		for _, parent := range own {
			lastChild[parent] = child
		}
	}
	var g graph
	var heldUntil [lanes + 1]int
	laneOf := make([]int, end)
	for i := range end {
		// A parent that comes later, as in a bundle made elsewhere, is named beside the step but has no line.
		var joins [lanes + 1]bool
		for _, parent := range parents[i] {
			if parent < i {
				joins[laneOf[parent]] = true
			}
		}
		lane := slices.IndexFunc(heldUntil[:lanes], func(until int) bool { return until <= i })
		if lane < 0 {
			lane = sharedLane
		}
		above := heldUntil
		laneOf[i], heldUntil[lane] = lane, max(heldUntil[lane], lastChild[i])
		if i >= first {
			g.addRow(i, lane, above, joins, lastChild[i] > i)
		}
	}
	return g
}

func (g *graph) addRow(i, own int, heldUntil [lanes + 1]int, joins [lanes + 1]bool, hasChildren bool) {
	var solid, dashed strings.Builder
	for lane, until := range heldUntil {
		path, x := &solid, laneX(lane)
		if lane == sharedLane {
			path = &dashed
		}
		if until > i {
			fmt.Fprintf(path, "M%d 0V2", x)
		}
		if joins[lane] {
			fmt.Fprintf(path, "M%d 0Q%d 1 %d 1", x, x, laneX(own))
		}
		if lane == own && hasChildren {
			fmt.Fprintf(path, "M%d 1V2", x)
		}
		if until > i || joins[lane] || lane == own {
			g.width = max(g.width, (lane+1)*laneWidth)
		}
	}
	g.crowded = g.crowded || dashed.Len() > 0
	g.rows = append(g.rows, graphRow{laneX(own), solid.String(), dashed.String()})
}
