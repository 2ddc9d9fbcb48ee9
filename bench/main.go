// Command bench measures certd against its baselines on seeded workloads, and
// prints medians and ratios as Markdown. Run it with `make bench`, on a quiet machine.
package main

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"
)

// options are the command's flags.
type options struct {
	seed    uint64
	mix     mix
	rounds  int
	runTime time.Duration
	records int
	profile string
}

var sections = []struct {
	name string
	run  func(*lab)
}{{"core", core}, {"writes", writes}, {"ways", waysIn}, {"projects", projects}, {"scale", scale}}

func main() {
	var o options
	flag.Uint64Var(&o.seed, "seed", 1, "the seed of the workloads")
	flag.StringVar((*string)(&o.mix), "mix", string(prose), "what text is made of: prose, or varied (code, CJK, base64, and JSON as Python spaces it)")
	flag.IntVar(&o.rounds, "rounds", 3, "how many times each load is run")
	flag.DurationVar(&o.runTime, "time", 3*time.Second, "the length of one run")
	flag.IntVar(&o.records, "records", 1_000_000, "the size of the large table")
	flag.StringVar(&o.profile, "profile", "", "a directory for a CPU profile of certd under each load")
	only := flag.String("only", "", "the sections to run, from core,writes,ways,projects,scale")
	flag.Parse()
	if o.profile != "" {
		check(os.MkdirAll(o.profile, 0o755))
	}

	// A failed step panics, so that the servers are stopped on the way out.
	l := newLab(o)
	defer l.close()
	fmt.Printf("Seed %d, %s text, medians of %d runs of %s. %d cores, %s, PostgreSQL %s.\n",
		o.seed, o.mix, o.rounds, o.runTime, runtime.NumCPU(), runtime.Version(), query[string](l.postgres, `SHOW server_version`))
	for _, section := range sections {
		if *only == "" || slices.Contains(strings.Split(*only, ","), section.name) {
			fmt.Fprintln(os.Stderr, "running", section.name)
			section.run(l)
		}
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
