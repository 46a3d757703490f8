"""Builds a video's index a part at a time, so that memory does not grow with its length."""

import math
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import av
import numpy as np

import sdk
from affect_runtime.errors import LimitError, MediaError
from affect_runtime.frames import FRAMES_PER_S, read_frames, video_track
from affect_runtime.frontend import SAMPLE_RATE, Floats
from affect_runtime.media import audio_track, open_media, open_track, origin_s, packet_s, read_audio
from affect_runtime.ticks import TICKS_PER_S
from affect_service.acoustic import load_acoustic
from affect_service.reasoners import BUILTIN_HEAD
from affect_service.reasoners.cpu import fuse
from affect_service.reasoners.transcriber import GAP_S, Transcriber
from affect_service.seek import IndexPart, Opener, Recording, Work
from affect_service.seek.encoders import PictureEncoder, SentenceEncoder
from affect_service.seek.index import Index, Line, Picture, Voice, inside
from affect_service.seek.shots import choose_pictures, find_cuts, thumbnail
from affect_service.seek.subtitles import subtitle_file, subtitle_track
from affect_service.voice_encoders import LONGEST_S

PART_S = 120.0
LONGEST_VIDEO_S = 12 * 3600


@dataclass
class Indexer:
    sentences: SentenceEncoder
    pictures: PictureEncoder
    transcriber: str
    _transcribing: threading.Lock = field(default_factory=threading.Lock)

    @cached_property
    def _listener(self) -> sdk.Model:
        return sdk.load_model(device="cpu")

    @cached_property
    def _whisper(self) -> Transcriber:
        return Transcriber(self.transcriber)

    def part(self, recording: Recording, start_s: float, work: Work) -> IndexPart:
        with recording.media() as file, open_media(file) as container:
            has_audio, stated_s = bool(container.streams.audio), (container.duration or 0) / av.time_base
        # A file's own figure is often wrong, so it is refused only if something is really there.
        if start_s > LONGEST_VIDEO_S or (stated_s > LONGEST_VIDEO_S and _reaches(recording.media, LONGEST_VIDEO_S)):
            raise LimitError(f"The video is over {LONGEST_VIDEO_S // 3600} hours long. Split it.")
        end_s, audio = start_s + PART_S, np.zeros(0, np.float32)
        if has_audio:
            with recording.media() as file:  # with room for the last utterance to finish
                audio = read_audio(file, start_s, end_s + self._listener.manifest.schedule.cap_s + 1)
        heard = list(self._voices(audio, start_s, work))
        end_s = max([end_s, *(voice.end for voice, _ in heard)])
        pictures, vectors, cuts = self._pictures(recording.media, start_s, end_s, work)
        last = not _reaches(recording.media, end_s)
        lines = _subtitles(recording, start_s, end_s)
        lines += self._transcript([(voice, sound) for voice, sound in heard if not inside(lines, voice)], work)
        lines.sort()
        if last:
            # The last frame read stands for a whole step, which the video may not have.
            if pictures and pictures[-1].at < stated_s < pictures[-1].end:
                pictures[-1] = pictures[-1]._replace(end=round(stated_s, 2))
            end_s = max([start_s + len(audio) / SAMPLE_RATE, *(picture.end for picture in pictures)])
            if not end_s:
                raise MediaError("The file has no sound or picture that decodes. Check that it plays.")
            # Subtitles outlast a video that is cut short.
            lines = [line._replace(end=min(line.end, round(end_s, 2))) for line in lines if line.start < end_s]
        words = self.sentences([line.text for line in lines])
        index = Index(round(end_s, 2), has_audio, lines, words, [voice for voice, _ in heard], pictures, vectors, cuts)
        return IndexPart(index.to_bytes(), end_s, last, stated_s or None)

    def _voices(self, audio: Floats, start_s: float, work: Work) -> Iterator[tuple[Voice, Floats]]:
        """The utterances that begin within the part, as the service would judge them, each with its sound."""
        if not len(audio):
            return
        onsets, beliefs, labels = {}, {}, self._listener.labels
        with sdk.StreamSession(self._listener, costs=sdk.Costs(wait_per_s=0), adapt=False) as session:
            for event in session.run(np.array_split(audio, math.ceil(len(audio) / SAMPLE_RATE))):
                if isinstance(event, sdk.SpeechStarted):
                    onsets[event.utterance] = max(event.at - 1 / TICKS_PER_S, event.start)
                elif isinstance(event, sdk.Decision):
                    beliefs[event.utterance] = list(event.probabilities.values())
                elif isinstance(event, sdk.SpeechEnded) and event.utterance in beliefs:
                    if (onset_s := onsets[event.utterance]) >= PART_S:
                        return
                    work.pause()
                    sound = audio[round(event.start * SAMPLE_RATE) : round((event.end + 0.1) * SAMPLE_RATE)]
                    fused = fuse(labels, load_acoustic(BUILTIN_HEAD).probabilities(sound), beliefs[event.utterance])
                    shares = {label: round(share, 4) for label, share in zip(labels, fused.tolist(), strict=True)}
                    yield Voice(round(start_s + onset_s, 2), round(start_s + event.end, 2), shares), sound

    def _transcript(self, heard: Sequence[tuple[Voice, Floats]], work: Work) -> list[Line]:
        windows: list[list[Floats]] = []
        room_s = 0.0
        for _, sound in heard:
            length_s = len(sound) / SAMPLE_RATE + GAP_S
            if length_s > room_s:
                windows.append([])
                room_s = LONGEST_S
            windows[-1].append(sound)
            room_s -= length_s
        texts: list[str] = []
        for window in windows:
            work.pause()
            with self._transcribing:
                texts += self._whisper.each(window)
        said = zip(heard, texts, strict=True)
        return [Line(voice.start, voice.end, text, subtitled=False) for (voice, _), text in said if text]

    def _pictures(
        self, media: Opener, start_s: float, end_s: float, work: Work
    ) -> tuple[list[Picture], Floats, list[float]]:
        with media() as file:
            frames = list(read_frames(file, start_s, end_s))
        # A change is seen in the frame after it, so on average it came half a step earlier.
        edges = [round(max(at_s - 0.5 / FRAMES_PER_S, start_s), 2) for at_s, _ in frames]
        edges += [round(min(at_s + 1 / FRAMES_PER_S, end_s), 2) for at_s, _ in frames[-1:]]
        thumbnails = [thumbnail(rgb) for _, rgb in frames]
        cuts, pictures, vectors = find_cuts(thumbnails), [], []
        for first, stop, chosen in choose_pictures(thumbnails, cuts):
            work.pause()
            vectors.append(self.pictures.picture(frames[chosen][1]))
            at_s = round(frames[chosen][0], 2)
            pictures.append(Picture(edges[first], edges[stop], at_s, *self.pictures.profile(vectors[-1])))
        return pictures, np.array(vectors, np.float32), [edges[cut] for cut in cuts]


def _subtitles(recording: Recording, start_s: float, end_s: float) -> list[Line]:
    with (recording.subtitles or recording.media)() as file:
        return (subtitle_file if recording.subtitles else subtitle_track)(file, start_s, end_s)


def _reaches(media: Opener, time_s: float) -> bool:
    """Whether any sound or picture begins after `time_s`."""
    for choose in (audio_track, video_track):
        with media() as file, open_track(file, choose, time_s) as (container, track):
            stamp_s = origin_s(container) + time_s
            if track and any((packet_s(packet) or -math.inf) > stamp_s for packet in container.demux(track)):
                return True
    return False
