package program

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/rootfs"
)

var (
	// capabilityNames is indexed by the kernel's numbers.
	capabilityNames = strings.Fields(`CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE
		NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO SYS_CHROOT SYS_PTRACE SYS_PACCT
		SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL SETFCAP
		MAC_OVERRIDE MAC_ADMIN SYSLOG WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE`)
	// defaultCapabilities are containerd's and Docker's.
	defaultCapabilities = strings.Fields(`CHOWN DAC_OVERRIDE FSETID FOWNER MKNOD NET_RAW SETGID SETUID SETFCAP SETPCAP
		NET_BIND_SERVICE SYS_CHROOT KILL AUDIT_WRITE`)
)

// has follows containerd's order: add ALL, drop ALL, add by name, drop by name.
func (c *Capabilities) has(name string) bool {
	if c == nil {
		c = &Capabilities{}
	}
	lists := func(list []string, name string) bool {
		return slices.ContainsFunc(list, func(listed string) bool { return strings.TrimPrefix(strings.ToUpper(listed), "CAP_") == name })
	}
	inBase := !lists(c.Drop, "ALL") && (lists(c.Add, "ALL") || slices.Contains(defaultCapabilities, name))
	return !lists(c.Drop, name) && (inBase || lists(c.Add, name))
}

// demandedCapabilities reads security.capability. The kernel refuses to execute a file that
// has the effective bit unless it can grant all that the file permits.
func demandedCapabilities(attribute string) (names []string) {
	data := []byte(attribute)
	if len(data) < 12 || data[0]&1 == 0 {
		return nil
	}
	permitted := uint64(binary.LittleEndian.Uint32(data[4:]))
	if len(data) >= 20 {
		permitted |= uint64(binary.LittleEndian.Uint32(data[12:])) << 32
	}
	for bit, name := range capabilityNames {
		if permitted>>bit&1 != 0 {
			names = append(names, name)
		}
	}
	return names
}

func (c *container) capabilityFaults(file string, node *rootfs.Node) []fault {
	lacking := slices.DeleteFunc(demandedCapabilities(node.Capability), c.process.Capabilities.has)
	if len(lacking) == 0 {
		return nil
	}
	names := strings.Join(lacking, ", ")
	return []fault{{
		rule: finding.Capability, path: file, blame: node, doubtful: c.process.Capabilities == nil,
		message: fmt.Sprintf("%s has the file capability %s, and cannot be executed in a container that lacks it", file, names),
		hint:    fmt.Sprintf("add %s to the container's capabilities, or take it off the file", names),
	}}
}
