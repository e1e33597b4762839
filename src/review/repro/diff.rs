//! A line diff of bounded cost.

/// Past this, the differing middle is shown as replaced whole.
const MAX_CELLS: usize = 8_000_000;
const CONTEXT: usize = 3;

/// Lines marked `-`, `+` or with a space, and `...` where equal ones are left out. Empty if none differ.
pub fn lines(old: &str, new: &str) -> Vec<String> {
    let (old, new): (Vec<_>, Vec<_>) =
        (old.split_inclusive('\n').collect(), new.split_inclusive('\n').collect());
    let head = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(|(a, b)| a == b).count();
    let mut marked: Vec<_> = old[..head].iter().map(|line| (' ', *line)).collect();
    align(&old[head..old.len() - tail], &new[head..new.len() - tail], &mut marked);
    marked.extend(old[old.len() - tail..].iter().map(|line| (' ', *line)));

    let is_shown = |index: usize| {
        marked[index.saturating_sub(CONTEXT)..]
            .iter()
            .take(index.min(CONTEXT) + CONTEXT + 1)
            .any(|it| it.0 != ' ')
    };
    let line = |(index, (mark, line)): (usize, &(char, &str))| match is_shown(index) {
        true => Some(format!("{mark} {}", line.trim_end_matches('\n'))),
        false => (index == 0 || is_shown(index - 1)).then(|| "...".to_owned()),
    };
    if old == new { Vec::new() } else { marked.iter().enumerate().filter_map(line).collect() }
}

/// By the longest common subsequence.
fn align<'a>(old: &[&'a str], new: &[&'a str], marked: &mut Vec<(char, &'a str)>) {
    let (mut i, mut j, width) = (0, 0, new.len() + 1);
    if (old.len() + 1).saturating_mul(width) <= MAX_CELLS {
        let mut common = vec![0u16; (old.len() + 1) * width];
        for (i, a) in old.iter().enumerate().rev() {
            for (j, b) in new.iter().enumerate().rev() {
                let at = i * width + j;
                common[at] =
                    if a == b { common[at + width + 1] + 1 } else { common[at + width].max(common[at + 1]) };
            }
        }
        while i < old.len() && j < new.len() {
            let step = match old[i] == new[j] {
                true => (' ', old[i]),
                false if common[(i + 1) * width + j] >= common[i * width + j + 1] => ('-', old[i]),
                false => ('+', new[j]),
            };
            (i, j) = (i + usize::from(step.0 != '+'), j + usize::from(step.0 != '-'));
            marked.push(step);
        }
    }
    marked.extend(old[i..].iter().map(|line| ('-', *line)).chain(new[j..].iter().map(|line| ('+', *line))));
}
