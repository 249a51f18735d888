package bench

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// target bounds our time, as a share of a rival's in the same round.
type target struct {
	phase       *phase
	ours, rival *contender
	atMost      float64
}

type rounds []round

// sample is one figure from each round, in rising order.
type sample []float64

func (rs rounds) sample(figure func(round) float64) (s sample) {
	for _, r := range rs {
		s = s.with(figure(r))
	}
	return s
}

func (s sample) with(figure float64) sample {
	s = append(s, figure)
	slices.Sort(s)
	return s
}

func (s sample) median() float64 { return (s[(len(s)-1)/2] + s[len(s)/2]) / 2 }

func (s suite) printCosts(rs rounds, out io.Writer) {
	header := []string{"time (requests) per object"}
	for _, p := range s.phases {
		header = append(header, p.name)
	}
	printHeader(out, header...)
	for _, who := range s.contenders {
		row := []string{who.name}
		for _, p := range s.phases {
			ms := rs.sample(func(r round) float64 { return r[cell{who, p}].milliseconds() })
			requests := rs.sample(func(r round) float64 { return r[cell{who, p}].requestsPerObject() })
			row = append(row, fmt.Sprintf("%s (%.3g)", duration(ms.median()), requests.median()))
		}
		printRow(out, row...)
	}
}

func (s suite) printTargets(rs rounds, out io.Writer) {
	printHeader(out, "time of", "in", "against", "median", "range of rounds", "target", "met")
	for _, t := range s.targets {
		ratios := rs.sample(func(r round) float64 {
			return r[cell{t.ours, t.phase}].milliseconds() / r[cell{t.rival, t.phase}].milliseconds()
		})
		printRow(out, append([]string{t.ours.name, t.phase.name, t.rival.name}, ratios.against(t.atMost)...)...)
	}
}

// against returns the cells for the median, the range, the target and whether it is met.
func (s sample) against(atMost float64) []string {
	met := "no"
	if s.median() <= atMost {
		met = "yes"
	}
	return []string{ratio(s.median()), ratio(s[0]) + " to " + ratio(s[len(s)-1]), "at most " + ratio(atMost), met}
}

func duration(milliseconds float64) string {
	if milliseconds < 1 {
		return fmt.Sprintf("%.3g µs", milliseconds*1000)
	}
	return fmt.Sprintf("%.3g ms", milliseconds)
}

func ratio(r float64) string {
	if r < 0.1 {
		return fmt.Sprintf("1/%.0f", 1/r)
	}
	return fmt.Sprintf("%.2f", r)
}

func printHeader(out io.Writer, cells ...string) {
	fmt.Fprintln(out)
	printRow(out, cells...)
	printRow(out, slices.Repeat([]string{"---"}, len(cells))...)
}

func printRow(out io.Writer, cells ...string) {
	fmt.Fprintf(out, "| %s |\n", strings.Join(cells, " | "))
}
