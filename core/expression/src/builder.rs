//! From formulas to a typed expression: it promotes operands, and expands each function that is made of others.

use std::f64::consts;

use gemcut_runtime::DType::{self, Bool, F64, I64};
use gemcut_runtime::Scalar;

use crate::expression::{Expression, Node};
use crate::instruction::{Domain, Instruction};
use crate::term::Term;
use crate::{math_f64, math_integer};

/// An expression that is being made. Its methods take and give the positions of nodes.
#[derive(Clone)]
pub struct Builder {
    nodes: Vec<Node>,
    /// That of literals with a point, and of arithmetic on nothing but bools.
    default: DType,
    /// The nodes of operands that are numbers, which can be read in any dtype.
    numbers: Vec<usize>,
}

impl Builder {
    /// For a formula that computes in `default`: f64, f32 or i64.
    pub fn new(default: DType) -> Self {
        Self { nodes: Vec::new(), default, numbers: Vec::new() }
    }

    fn add(&mut self, instruction: Instruction, dtype: DType, fields: &[i64]) -> usize {
        let node = Node { instruction, dtype, fields: [0, 1, 2].map(|i| fields.get(i).copied().unwrap_or(0)) };
        self.nodes.iter().position(|known| *known == node).unwrap_or_else(|| {
            self.nodes.push(node);
            self.nodes.len() - 1
        })
    }

    /// The operand numbered `position`, converted to `dtype`.
    pub fn operand(&mut self, position: usize, dtype: DType) -> usize {
        self.add(Instruction::Operand, dtype, &[position as i64])
    }

    /// The same for a number, which is not rounded to `dtype` on its way to another.
    pub fn number(&mut self, position: usize, dtype: DType) -> usize {
        let node = self.operand(position, dtype);
        self.numbers.push(node);
        node
    }

    /// A number that is fixed.
    pub fn constant(&mut self, value: Scalar, dtype: DType) -> usize {
        let bits = if let Scalar::Int(whole) = dtype.round(value) { whole } else { value.to_f64().to_bits() as i64 };
        self.add(Instruction::Constant, dtype, &[bits])
    }

    /// Converts a node.
    pub fn cast(&mut self, node: usize, dtype: DType) -> usize {
        match (self.nodes[node].constant(), self.nodes[node].operand()) {
            _ if self.nodes[node].dtype == dtype => node,
            (Some(value), _) => self.constant(value, dtype),
            (_, Some(position)) if self.numbers.contains(&node) => self.operand(position, dtype),
            _ => self.add(Instruction::Cast, dtype, &[node as i64]),
        }
    }

    /// Converts a node as if its value had been stored, so that a constant is rounded too.
    pub fn convert(&mut self, node: usize, dtype: DType) -> usize {
        match self.nodes[node].constant() {
            Some(value) => self.constant(dtype.round(self.nodes[node].dtype.round(value)), dtype),
            None => self.cast(node, dtype),
        }
    }

    /// Adds a node of another expression that is not an operand. `placed` has the position here of each that it reads.
    pub fn copy(&mut self, node: Node, placed: &[usize]) -> usize {
        let inputs: Vec<_> = node.inputs().map(|input| placed[input] as i64).collect();
        match node.instruction {
            Instruction::Constant => self.add(node.instruction, node.dtype, &node.fields),
            Instruction::Cast => self.convert(inputs[0] as usize, node.dtype),
            _ => self.add(node.instruction, node.dtype, &inputs),
        }
    }

    /// All that have been added.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// Every node, at its position, for an op that has several results.
    pub fn finish_all(self) -> Expression {
        Expression(self.nodes)
    }

    /// Adds a formula of these named nodes. Besides the functions of pointwise ops, a dtype's name converts.
    ///
    /// # Panics
    /// If it has a name that is unknown.
    pub fn formula(&mut self, term: &Term, names: &[(&str, usize)]) -> usize {
        match term {
            Term::Name(name) => match names.iter().find(|known| known.0 == *name) {
                Some(known) => known.1,
                None => self.literal(named_constant(name)),
            },
            Term::Number(digits) => {
                self.literal(digits.parse().map_or_else(|_| Scalar::Float(digits.parse().expect(digits)), Scalar::Int))
            }
            Term::Call(name, inputs) => {
                let inputs: Vec<_> = inputs.iter().map(|input| self.formula(input, names)).collect();
                self.call(name, &inputs)
            }
        }
    }

    fn literal(&mut self, value: Scalar) -> usize {
        self.constant(value, if matches!(value, Scalar::Int(_)) { I64 } else { self.default })
    }

    /// The dtype in which arithmetic on `inputs` is done.
    fn promoted(&self, inputs: &[usize]) -> DType {
        let dtypes = || inputs.iter().map(|&input| self.nodes[input].dtype);
        let float = dtypes().filter(|dtype| dtype.is_float()).map(DType::accumulator).max_by_key(|dtype| *dtype == F64);
        float.unwrap_or(if dtypes().all(|dtype| dtype == Bool) { self.default } else { I64 })
    }

    fn call(&mut self, name: &str, inputs: &[usize]) -> usize {
        let instruction = match (name, inputs) {
            ("truth", &[x]) => return x,
            ("select", &[condition, x, y]) => return self.select(condition, [x, y]),
            ("is_nan", &[x]) => return self.call("!=", &[x, x]),
            ("!=", _) => {
                let equal = self.call("==", inputs);
                return self.call("!", &[equal]);
            }
            ("!", &[x]) => {
                let yes = self.constant(Scalar::Int(1), Bool);
                return self.call("^", &[x, yes]);
            }
            (">", &[x, y]) => return self.call("<", &[y, x]),
            (">=", &[x, y]) => return self.call("<=", &[y, x]),
            ("==", _) => Instruction::Equal,
            ("<", _) => Instruction::Less,
            ("<=", _) => Instruction::LessEqual,
            ("&" | "&&", _) => Instruction::And,
            ("|" | "||", _) => Instruction::Or,
            ("^", _) => Instruction::Xor,
            ("+", _) => Instruction::Add,
            ("-", [_]) => Instruction::Negate,
            ("-", _) => Instruction::Subtract,
            ("*", _) => Instruction::Multiply,
            ("/", _) => Instruction::Divide,
            ("%", _) => Instruction::Fmod,
            ("divide_toward_zero", _) if self.promoted(inputs) == I64 => Instruction::Divide,
            _ => return self.function(name, inputs),
        };
        self.apply(instruction, inputs)
    }

    fn function(&mut self, name: &str, inputs: &[usize]) -> usize {
        if let Some(&dtype) = DType::ALL.iter().find(|dtype| dtype.name() == name) {
            return self.cast(inputs[0], dtype);
        }
        let for_integers = if self.promoted(inputs) == I64 { math_integer::DERIVED } else { &[] };
        if let Some((_, parameters, text)) = for_integers.iter().chain(math_f64::DERIVED).find(|known| known.0 == name)
        {
            let names: Vec<_> = parameters.iter().copied().zip(inputs.iter().copied()).collect();
            return self.formula(&Term::parse(text), &names);
        }
        let instruction = Instruction::ALL.iter().find(|known| known.name() == name && known.arity() == inputs.len());
        self.apply(*instruction.unwrap_or_else(|| panic!("formulas have no function {name}")), inputs)
    }

    fn apply(&mut self, instruction: Instruction, inputs: &[usize]) -> usize {
        let dtype = match instruction.domain() {
            Domain::Bits if inputs.iter().all(|&input| self.nodes[input].dtype == Bool) => Bool,
            Domain::Floats if self.promoted(inputs) == I64 => self.default,
            _ => self.promoted(inputs),
        };
        let fields: Vec<_> = inputs.iter().map(|&input| self.cast(input, dtype) as i64).collect();
        self.add(instruction, if instruction.domain() == Domain::Comparison { Bool } else { dtype }, &fields)
    }

    /// Two values of one dtype are not converted, nor is one that stands beside a 0.
    fn select(&mut self, condition: usize, values: [usize; 2]) -> usize {
        let dtype = match values.map(|value| self.nodes[value]) {
            [x, y] if x.dtype == y.dtype || y.constant() == Some(Scalar::Int(0)) => x.dtype,
            _ => self.promoted(&values),
        };
        let fields = [(condition, Bool), (values[0], dtype), (values[1], dtype)];
        let fields = fields.map(|(node, dtype)| self.cast(node, dtype) as i64);
        self.add(Instruction::Select, dtype, &fields)
    }

    /// The nodes that `result` needs.
    pub fn finish(self, result: usize) -> Expression {
        let is_needed = Node::needed_by(&self.nodes, result);
        let renumbered = |mut node: Node| {
            for field in &mut node.fields[..node.instruction.arity()] {
                *field = is_needed[..*field as usize].iter().filter(|&&is_needed| is_needed).count() as i64;
            }
            node
        };
        Expression(self.nodes.iter().zip(&is_needed).filter(|node| *node.1).map(|node| renumbered(*node.0)).collect())
    }
}

fn named_constant(name: &str) -> Scalar {
    Scalar::Float(match name {
        "ZERO" => return Scalar::Int(0),
        "ONE" => return Scalar::Int(1),
        "INF" => f64::INFINITY,
        "NOT_A_NUMBER" => f64::NAN,
        "PI" => consts::PI,
        "LN_2" => consts::LN_2,
        "LOG2_E" => consts::LOG2_E,
        "SQRT_2" => consts::SQRT_2,
        "FRAC_1_SQRT_2" => consts::FRAC_1_SQRT_2,
        "FRAC_2_SQRT_PI" => consts::FRAC_2_SQRT_PI,
        _ => panic!("the formula has no operand {name}"),
    })
}
