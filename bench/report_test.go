package bench

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// comparison is our time, as a share of a rival's in the same round.
type comparison struct {
	phase       *phase
	ours, rival *contender
}

type rounds []round

// sample is one figure from each round, in rising order.
type sample []float64

func sampleOf[Round any](rs []Round, figure func(Round) float64) (s sample) {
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
			ms := sampleOf(rs, func(r round) float64 { return r[cell{who, p}].milliseconds() })
			requests := sampleOf(rs, func(r round) float64 { return r[cell{who, p}].requestsPerObject() })
			row = append(row, fmt.Sprintf("%s (%.3g)", duration(ms.median()), requests.median()))
		}
		printRow(out, row...)
	}
}

func (s suite) printRatios(rs rounds, out io.Writer) {
	printHeader(out, "time of", "in", "against", "ratio (range)")
	for _, c := range s.comparisons {
		ratios := sampleOf(rs, func(r round) float64 {
			return r[cell{c.ours, c.phase}].milliseconds() / r[cell{c.rival, c.phase}].milliseconds()
		})
		printRow(out, c.ours.name, c.phase.name, c.rival.name, ratios.ratios())
	}
}

// ratios returns the median with the range of the rounds.
func (s sample) ratios() string {
	return fmt.Sprintf("%s (%s to %s)", ratio(s.median()), ratio(s[0]), ratio(s[len(s)-1]))
}

func duration(milliseconds float64) string {
	// Three digits would round what is just below a limit to 1e+03.
	switch {
	case milliseconds < 0.9995:
		return fmt.Sprintf("%.3g µs", milliseconds*1000)
	case milliseconds < 999.5:
		return fmt.Sprintf("%.3g ms", milliseconds)
	default:
		return fmt.Sprintf("%.3g s", milliseconds/1000)
	}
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
