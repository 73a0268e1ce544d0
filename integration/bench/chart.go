package main

import (
	"bufio"
	"errors"
	"fmt"
	"html"
	"io"
	"slices"
	"strings"
)

type bar struct {
	contender string
	rate      float64
}

type panel struct {
	job  string
	bars []bar
}

// readPanels takes the throughput of each job's contenders from lines of figures. Of repeated runs it takes the first.
func readPanels(lines io.Reader) (panels []panel, err error) {
	scanner := bufio.NewScanner(lines)
	for scanner.Scan() {
		var job string
		var b bar
		if n, _ := fmt.Sscanf(scanner.Text(), "throughput %s %s records_per_s=%f", &job, &b.contender, &b.rate); n < 3 {
			continue
		}
		if len(panels) == 0 || panels[len(panels)-1].job != job {
			panels = append(panels, panel{job: job})
		}
		if p := &panels[len(panels)-1]; !slices.ContainsFunc(p.bars, func(other bar) bool { return other.contender == b.contender }) {
			p.bars = append(p.bars, b)
		}
	}
	if scanner.Err() == nil && len(panels) == 0 {
		return nil, errors.New("the input has no line that begins with \"throughput\"")
	}
	return panels, scanner.Err()
}

// drawChart gives each job its own scale.
func drawChart(out io.Writer, lines io.Reader) error {
	const width, barsAt, longest, row = 720, 200, 440, 20
	panels, err := readPanels(lines)
	if err != nil {
		return err
	}
	var body strings.Builder
	y := 2 * row
	for _, p := range panels {
		most := slices.MaxFunc(p.bars, func(a, b bar) int { return int(a.rate - b.rate) }).rate
		fmt.Fprintf(&body, `<text x="12" y="%d" font-weight="bold">%s</text>`+"\n", y+13, html.EscapeString(p.job))
		for _, b := range p.bars {
			length, colour := longest*b.rate/most, "#a8b1bb"
			if strings.HasPrefix(b.contender, "caddis") {
				colour = "#0f766e"
			}
			fmt.Fprintf(&body, `<text x="%d" y="%d" text-anchor="end">%s</text>`, barsAt-8, y+13, html.EscapeString(b.contender))
			fmt.Fprintf(&body, `<rect x="%d" y="%d" width="%.0f" height="16" fill="%s"/>`, barsAt, y, length, colour)
			fmt.Fprintf(&body, `<text x="%.0f" y="%d">%.0f</text>`+"\n", barsAt+length+6, y+13, b.rate/1000)
			y += row
		}
		y += row / 2
	}
	_, err = fmt.Fprintf(out, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="white"/>
<text x="12" y="22">Thousand records a second, with exactly-once on. Each job has its own scale.</text>
%s</svg>
`, width, y, &body)
	return err
}
