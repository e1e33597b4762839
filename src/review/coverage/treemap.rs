//! A directory as tiles whose areas follow their lines, for the deck and the HTML report alike.

use super::{Coverage, NodeId, SourceTree, Tally};

/// In whole cells, of any size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Area {
    pub x: u16,
    pub y: u16,
    pub width: u16,
    pub height: u16,
}

#[derive(Clone, Copy)]
pub struct Grain {
    /// No tile is made narrower or lower than this.
    pub min_width: u16,
    pub min_height: u16,
    /// How many cells across look as long as one cell down.
    pub aspect: u16,
}

/// A file, or a directory or several entries of one for which there is no room to show more.
pub struct Tile {
    pub area: Area,
    /// Relative to the directory that is shown, as one safe line.
    pub name: String,
    pub tally: Tally,
}

impl Coverage {
    /// They cover `area` exactly, unless `top` has no lines.
    pub fn treemap(&self, top: NodeId, area: Area, grain: Grain) -> Vec<Tile> {
        let (mut tiles, start) = (Vec::new(), [top]);
        let mut pending: Vec<(&[NodeId], Area)> = vec![(&start, area)];
        while let Some((nodes, area)) = pending.pop() {
            let lines = |id: &NodeId| self.tally(*id).all_lines();
            let nodes = &nodes[..nodes.partition_point(|id| lines(id) > 0)];
            let has_room = area.width >= 2 * grain.min_width || area.height >= 2 * grain.min_height;
            match nodes {
                [] => {}
                [only] if self.tree[*only].is_directory() && has_room => {
                    pending.push((&self.tree[*only].children, area))
                }
                [_, _, ..] if has_room => {
                    let (all, mut first, mut count) =
                        (nodes.iter().map(lines).sum::<u64>(), lines(&nodes[0]), 1);
                    while count + 1 < nodes.len() && 2 * first + lines(&nodes[count]) <= all {
                        first += lines(&nodes[count]);
                        count += 1;
                    }
                    let (one, other) = area.split(first as f64 / all as f64, grain);
                    pending.extend([(&nodes[count..], other), (&nodes[..count], one)]);
                }
                _ => tiles.push(Tile {
                    area,
                    name: name(&self.tree, top, nodes),
                    tally: nodes.iter().map(|id| self.tally(*id)).sum(),
                }),
            }
        }
        tiles
    }
}

fn name(tree: &SourceTree, top: NodeId, nodes: &[NodeId]) -> String {
    let first = tree[nodes[0]].name_in(&tree[if nodes == [top] { tree[top].parent } else { top }]);
    if nodes.len() > 1 { format!("{first} +{}", nodes.len() - 1) } else { first }
}

impl Area {
    /// Across the side that looks longer, of those that are long enough.
    fn split(self, share: f64, grain: Grain) -> (Self, Self) {
        let part =
            |whole: u16, least: u16| ((f64::from(whole) * share).round() as u16).clamp(least, whole - least);
        let looks_wide = u32::from(self.width) >= u32::from(self.height) * u32::from(grain.aspect);
        if self.width >= 2 * grain.min_width && (looks_wide || self.height < 2 * grain.min_height) {
            let width = part(self.width, grain.min_width);
            (Self { width, ..self }, Self { x: self.x + width, width: self.width - width, ..self })
        } else {
            let height = part(self.height, grain.min_height);
            (Self { height, ..self }, Self { y: self.y + height, height: self.height - height, ..self })
        }
    }
}
