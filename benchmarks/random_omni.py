"""Writes a checkpoint of a real Omni shape with random weights, for size, memory and speed. Never for accuracy.

    python benchmarks/random_omni.py CONFIG.json --out DIR

The tokenizer and preprocessor files are copied from beside the config. The vision tower, which no
audio reaches, keeps one layer.
"""

import argparse
import json
import shutil
import sys
from pathlib import Path

import torch
from safetensors.torch import save_file
from tqdm import tqdm
from transformers import Qwen2_5OmniThinkerForConditionalGeneration

from affect_service.pretrained import plain_key, thinker_config

sys.path.append(str(Path(__file__).parents[1] / "native_tests"))
from support.checkpoints import plant_outliers

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("config", type=Path)
parser.add_argument("--out", type=Path, required=True)
args = parser.parse_args()

args.out.mkdir(parents=True)
config = json.loads(args.config.read_text())
config["thinker_config"]["vision_config"] |= {"depth": 1, "fullatt_block_indexes": [0]}
(args.out / "config.json").write_text(json.dumps(config))
for name in ("vocab.json", "merges.txt", "tokenizer_config.json", "preprocessor_config.json"):
    shutil.copyfile(args.config.with_name(name), args.out / name)

with torch.device("meta"):
    shapes = Qwen2_5OmniThinkerForConditionalGeneration(thinker_config(args.out)).state_dict()
torch.manual_seed(0)
weights = {}
for key, meta in tqdm(shapes.items(), "drawing weights"):
    mean = float(meta.ndim == 1 and key.endswith("weight"))
    weights[plain_key(key)] = torch.normal(mean, 0.02, meta.shape).bfloat16()
plant_outliers(weights)

shards = {f"thinker.{key}": f"model-0000{1 + number % 3}-of-00003.safetensors" for number, key in enumerate(weights)}
for shard in set(shards.values()):
    part = {key: weights[key.removeprefix("thinker.")] for key in shards if shards[key] == shard}
    save_file(part, args.out / shard, {"format": "pt"})
(args.out / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": shards}))
