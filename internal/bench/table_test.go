//go:build e2e

package bench

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Targets for the peer's time divided by ours.
const (
	noTarget = 0
	noSlower = 1
)

// limits are a contender's targets other than time.
type limits struct {
	memoryMiB int
	// noLayer allows no download of a layer, and layersOnce one of each.
	noLayer, layersOnce bool
}

var table strings.Builder

func (l *lab) title() string { return strings.TrimPrefix(l.b.Name(), "Benchmark") }

func (l *lab) addRow(cells ...string) {
	if table.Len() == 0 {
		table.WriteString("| Scenario | Ours (CPU) | Peer (CPU) | Ratio (CPU) | Target | Memory, MiB | Requests |\n|---|---|---|---|---|---|---|\n")
	}
	fmt.Fprintf(&table, "| %s: %s |\n", l.title(), strings.Join(cells, " | "))
}

// compare adds a row in which ours should be target times as fast as the peer.
func (l *lab) compare(ours, peer *contender, target float64) {
	if peer.wall == nil {
		if row := fmt.Sprintf("| %s: %s |", l.title(), ours.name); !strings.Contains(table.String(), row) {
			l.addRow(ours.name, ours.times(), "", "", strings.Join(ours.verdicts(), "; "), ours.mebibytes(), ours.traffic())
		}
		return
	}
	faster := ratio(peer.wall, ours.wall)
	var verdicts []string
	if target != noTarget {
		verdicts = append([]string{verdict(faster >= target, "%gx", target)}, ours.verdicts()...)
	}
	l.addPair(ours, peer, fmt.Sprintf("%.2fx (%.2fx)", faster, ratio(peer.cpu, ours.cpu)), verdicts)
}

// growth adds a row for one command on an input and on a tenth of it.
func (l *lab) growth(whole, tenth *contender) {
	longer := ratio(whole.wall, tenth.wall)
	l.addPair(whole, tenth, fmt.Sprintf("%.1f times as long (%.1f)", longer, ratio(whole.cpu, tenth.cpu)), []string{verdict(longer <= 10, "at most 10")})
}

func (l *lab) addPair(ours, peer *contender, ratios string, verdicts []string) {
	traffic := ""
	if len(l.servers) > 0 {
		traffic = ours.traffic() + " / " + peer.traffic()
	}
	l.addRow(ours.name, ours.times(), peer.name+": "+peer.times(), ratios, strings.Join(verdicts, "; "), ours.mebibytes()+" / "+peer.mebibytes(), traffic)
}

func (c *contender) verdicts() (verdicts []string) {
	if c.limits.memoryMiB > 0 {
		verdicts = append(verdicts, verdict(c.memory <= c.limits.memoryMiB<<10, "%d MiB", c.limits.memoryMiB))
	}
	if c.limits.noLayer {
		verdicts = append(verdicts, verdict(c.layerDownloads() == 0, "no layer"))
	}
	if c.limits.layersOnce {
		verdicts = append(verdicts, verdict(c.layerDownloads() > 0 && c.layerDownloads() == len(c.downloads), "each layer once"))
	}
	return verdicts
}

func verdict(met bool, format string, args ...any) string {
	if met {
		return fmt.Sprintf(format, args...)
	}
	return "**missed: " + fmt.Sprintf(format, args...) + "**"
}

func (c *contender) layerDownloads() (total int) {
	for _, count := range c.downloads {
		total += count
	}
	return total
}

func (c *contender) traffic() string {
	if len(c.downloads) == 0 {
		return fmt.Sprint(c.requests)
	}
	return fmt.Sprintf("%d (%d for layers)", c.requests, c.layerDownloads())
}

func (c *contender) mebibytes() string { return fmt.Sprint((c.memory + 1023) >> 10) }

func (c *contender) times() string {
	return fmt.Sprintf("%s (%s)", seconds(median(c.wall)), seconds(median(c.cpu)))
}

func seconds(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}

func ratio(a, b []time.Duration) float64 { return median(a).Seconds() / median(b).Seconds() }

func median(times []time.Duration) time.Duration {
	sorted := slices.Sorted(slices.Values(times))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
