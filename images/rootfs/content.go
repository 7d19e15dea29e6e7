package rootfs

import (
	"context"
	"fmt"

	"github.com/everyarch/everyarch/images/executable"
	"github.com/everyarch/everyarch/images/layer"
)

// ReadFile returns the content of the file at a path.
func (f *FS) ReadFile(ctx context.Context, name string) ([]byte, error) {
	node, err := f.Stat(name)
	if err != nil {
		return nil, err
	}
	return node.Read(ctx)
}

// Read returns a regular file's content.
func (n *Node) Read(ctx context.Context) ([]byte, error) {
	contents, err := ReadFiles(ctx, []*Node{n})
	return contents[n], err
}

// ReadFiles returns the contents of regular files, and streams each layer at most once for them.
func ReadFiles(ctx context.Context, nodes []*Node) (map[*Node][]byte, error) {
	contents, unread := map[*Node][]byte{}, map[*Layer][]*Node{}
	for _, node := range nodes {
		switch {
		case node.Kind != layer.File:
			return nil, fmt.Errorf("%s is not a regular file", node.Path)
		case int64(len(node.Body)) == node.Size:
			contents[node] = []byte(node.Body)
		default:
			unread[node.Layer] = append(unread[node.Layer], node)
		}
	}
	for l, nodes := range unread {
		positions := make([]int, len(nodes))
		for i, node := range nodes {
			positions[i] = node.Position
		}
		read, err := l.Indexer.Contents(ctx, l.Store, l.Desc, positions)
		if err != nil {
			return nil, &LayerError{l, err}
		}
		for _, node := range nodes {
			contents[node] = read[node.Position]
		}
	}
	return contents, nil
}

// WholeBinary returns the node's Binary with its linking facts, for which a very large file's layer is read again.
func (n *Node) WholeBinary(ctx context.Context) (*executable.Binary, error) {
	if n.Binary == nil || len(n.Binary.Missed) == 0 {
		return n.Binary, nil
	}
	l := n.Layer
	l.completing.Lock()
	defer l.completing.Unlock()
	if l.completed == nil {
		var err error
		if l.completed, err = l.Indexer.Complete(ctx, l.Store, l.Desc, l.Index); err != nil {
			return nil, &LayerError{l, err}
		}
	}
	if whole := l.completed[n.Position]; whole != nil && len(whole.Missed) == 0 {
		return whole, nil
	}
	return nil, fmt.Errorf("%s: its dynamic tables are too scattered to read", n.Path)
}
