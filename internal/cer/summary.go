package cer

import "cmp"

// Merge counts the signals of another summary too.
func (s *ContextSummary) Merge(other ContextSummary) {
	if s.Types == nil {
		s.Types = map[string]int64{}
	}
	s.Count += other.Count
	for name, count := range other.Types {
		s.Types[name] += count
	}
	if r := other.StepRange; r != nil {
		s.StepRange = cmp.Or(s.StepRange, &StepRange{r.Min, r.Max})
		s.StepRange.Min, s.StepRange.Max = min(s.StepRange.Min, r.Min), max(s.StepRange.Max, r.Max)
	}
}
